import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Answer } from '../api.ts';

export const ServingNode = createContext<Answer<'node'> | undefined>(undefined);

/** A page is shown only once its node has answered. */
export const useServingNode = (): Answer<'node'> => useContext(ServingNode)!;
